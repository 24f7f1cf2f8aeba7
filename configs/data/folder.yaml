name: folder
root: null  # the folder of NAME.jpg, NAME.ply and NAME.txt
