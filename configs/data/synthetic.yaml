name: synthetic
root: null
render_size: 144
