"""CoLlAGe (Prasanna, Tiwari and Madabhushi, 2016): how orderly the directions of local gradients are."""
