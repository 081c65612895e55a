"""The HTML report of a training run. Only this part of `detector` needs matplotlib and Jinja."""
