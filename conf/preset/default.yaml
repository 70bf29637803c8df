# @package _global_
# The best recipe known
{}
