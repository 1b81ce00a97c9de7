"""Methods that estimate a missing depth, and the model folder that stores them."""
