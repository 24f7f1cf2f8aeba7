_target_: facegan.training.unlabelled.UnlabelledPeople
root: null  # photos and videos; the photos in each subfolder are of one person
teacher: ${oc.select:init,null}
