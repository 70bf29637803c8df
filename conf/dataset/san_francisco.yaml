# San Francisco: 2003 to 2004 (radar)
name: san_francisco
