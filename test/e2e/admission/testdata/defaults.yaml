admission: {}
