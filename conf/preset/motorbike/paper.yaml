# @package _global_
# The same as for the zebra
defaults:
  - /preset/zebra/paper@_global_
