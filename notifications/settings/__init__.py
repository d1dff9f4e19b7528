"""Who hears of what: the general settings, each job's own, and the policy that they make together."""
