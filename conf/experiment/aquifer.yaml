# @package _global_
# An aquifer map from map layers, 100 clicks on it and an area of 50 to 65% (Peters, section 8.1.2)
defaults:
  - override /dataset: basin
  - override /features: layers

steps: 140
log_every: 20
simulate: {clicks: 100}
when:
  constraints=points_and_area: {constraints: {area: {lower: 0.5, upper: 0.65}}}
  constraints=paper: {constraints: {area: {upper: 0.65}, other_area: {upper: 0.5}}}
  features=layers: {features: {position: true}, shrink: 2}
  # 100 clicks bear more weight than the 20 that the objective's file is made for.
  objective=self_training:
    objective:
      start: {points: 1.2, ridge: 0.025}
      grow: {points: 1.1, ridge: 0.01}
      settle: {points: 0.17, background: 0.065, ridge: 0.006}
