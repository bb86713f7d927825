"""The Experiments tab: what changes if I change this, and what does a forecast depend on?"""
