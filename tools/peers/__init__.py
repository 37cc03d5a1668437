"""Other renderers behind our `render` method, to be timed beside `fast`.

Each gets the same textures, camera, two lights, shadows and samples a pixel. They are spared randomized looks.
"""
