_target_: coinkeras.jobs.recipes.thesis_segmenter.thesis_task
crop: 160  # pixels
least_share: 0.35  # minimum crop size, as a fraction of the image's shorter edge
validation_pictures: 9
