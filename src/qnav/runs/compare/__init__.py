"""`qnav compare`: learners side by side, each trained with several seeds and tested on the same trials."""
