defaults:
  - _self_
  - experiment: ???

scale: quick # smoke, quick or paper; ${by_scale:a,b,c} picks a value by it
seed: 0
store: runs
force: false # run and train again, even if the store holds this result
