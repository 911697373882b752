_target_: coinkeras.jobs.recipes.tdid_verifier.verifier_task
more_data: []  # additional source directories for copy-paste: [DAVIS,multiview]
proposer: fast  # a preset, or a run of tdid_fast
casts: 140  # sets of five unrelated targets, each searched for in five scenes
families: 50  # additional sets of five variants of one product
whitening_views: 400  # views from which the whitening transform is fitted
is_second_stage: false  # true: train on the proposals that the first verifier keeps
