"""Files of earlier versions become files of the present one, by plain transformations of data."""
