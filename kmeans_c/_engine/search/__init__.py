"""Ways to find each row's nearest centre. All give the same labels, and nothing but labels."""
