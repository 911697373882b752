defaults:
  - runtime
  - detect_schema
  - detector: null  # Without a choice, `preset` names the file of this group.
  - _self_
