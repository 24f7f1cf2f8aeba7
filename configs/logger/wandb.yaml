# Adds to metrics.csv. Uploads the settings, the metrics and the previews, which show validation photos.
wandb: true
