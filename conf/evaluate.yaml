defaults:
  - runtime
  - evaluate_schema
  - tracker: null  # Without a choice, `preset` names the file of this group.
  - detector: null  # Without a choice, `preset` names the file of this group.
  - _self_
