"""What `--model` names: each builds its model, checks its settings and fits it."""
