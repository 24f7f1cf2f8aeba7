wandb: false
