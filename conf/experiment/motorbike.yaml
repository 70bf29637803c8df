# @package _global_
# The zebra's recipe on the paper's second photo (Peters, section 8.3)
defaults:
  - zebra
  - override /dataset: motorbike
