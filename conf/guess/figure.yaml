# The object in a photo's box or under its clicks, by random walks, colours and edges
name: figure
