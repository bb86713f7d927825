"""How does learning through a rollout work, in miniature?"""
