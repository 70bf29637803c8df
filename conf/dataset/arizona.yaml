# Arizona: principal aquifers, from four layers and a geological map
name: arizona
