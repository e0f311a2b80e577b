use: {name: largest-gang}
