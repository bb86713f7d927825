"""The Layers tab: what happens inside, layer by layer?"""
