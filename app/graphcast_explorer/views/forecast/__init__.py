"""The Forecast tab: what does the model predict?"""
