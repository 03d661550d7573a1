"""From records to tensors. This work can run in loader processes."""
