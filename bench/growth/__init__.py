"""What grows faster than the job? A *section* measures Second Key at one size, and is run at several.

Each is `async def section(lab, size, seconds)`, and gives its figures by name. `__main__` lists them and their sizes.
"""
