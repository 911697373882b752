defaults:
  - runtime
  - demo_schema
  - _self_
