defaults:
  - runtime
  - zoo_schema
  - _self_
