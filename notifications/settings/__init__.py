"""Who hears of what: the general settings, and the policy that they make together with each job's own."""
