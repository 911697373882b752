defaults:
  - runtime
  - annotate_schema
  - tracker: null  # Without a choice, `preset` names the file of this group.
  - _self_
