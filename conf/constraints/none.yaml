# No prior: the clicks alone, on two classes or more
{}
