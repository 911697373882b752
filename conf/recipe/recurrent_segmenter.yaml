_target_: coinkeras.jobs.recipes.recurrent_segmenter.create_task
sets: [.]  # datasets under data.root, drawn equally often
assets: null  # the scene generator's directory under data.root
generated_fraction: 0.48  # of sequences, if there are assets
frame_count: 3  # consecutive crops in a sequence, after three prompt crops and a search crop
warm_start: null  # a checkpoint of the fast segmenter; needs model.width=1
