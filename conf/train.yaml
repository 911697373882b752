defaults:
  - runtime
  - train_schema
  - optimizer: adam
  - model: null
  - recipe: null
  - _self_
  - experiment: ???
  - strategy: null  # Last, so that strategy= takes precedence over an experiment's value.
