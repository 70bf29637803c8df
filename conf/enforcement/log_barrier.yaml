# Kervadec's extended log-barrier on the summed probabilities
name: log_barrier
