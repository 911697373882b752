defaults:
  - runtime
  - export_detector_schema
  - detector: null  # Without a choice, `preset` names the file of this group.
  - _self_
