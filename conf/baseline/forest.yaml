# A random forest on the same clicks and features, and the area if there is one
name: forest
