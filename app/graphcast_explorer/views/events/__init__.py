"""How does the model do on cyclones, atmospheric rivers and extremes?"""
