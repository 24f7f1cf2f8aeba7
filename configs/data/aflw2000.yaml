name: aflw2000
root: null  # the folder of NAME.jpg and NAME.mat
