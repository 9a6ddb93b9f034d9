"""The Python helper. libtracer.so embeds these modules and loads them; see helper.h."""
