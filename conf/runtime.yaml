# Hydra settings of every command. Hydra writes only a sweep's directories and its multirun.yaml.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_directory:${oc.select:output,null}}
  job:
    config:
      override_dirname:
        exclude_keys: [output]
  callbacks:
    sweep_validation:
      _target_: coinkeras.cli.sweep.SweepValidation
      config_name: ${command_name:}
