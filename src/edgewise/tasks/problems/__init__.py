"""What differs between tasks: how a model runs on the data, and what it is trained to do."""
