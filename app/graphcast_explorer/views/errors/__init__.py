"""Where, when and at what scales is the model wrong?"""
