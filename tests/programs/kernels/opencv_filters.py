import zlib

import cv2
import numpy

colour = cv2.UMat(numpy.random.default_rng(1).integers(0, 256, (96, 128, 3)).astype(numpy.uint8))
grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
assert cv2.ocl.useOpenCL()
for image in (
    grey,
    cv2.add(grey, grey),
    cv2.GaussianBlur(grey, (7, 7), 1.5),
    cv2.medianBlur(grey, 3),
    cv2.resize(colour, (75, 51)),
    cv2.warpAffine(grey, numpy.float32([[1, 0.1, 2], [0, 1, 3]]), (128, 96)),
    cv2.dilate(grey, None),
    cv2.transpose(grey),
    cv2.equalizeHist(grey),
    cv2.integral(grey),
):
    print(zlib.crc32(image.get().tobytes()))
print(cv2.sumElems(grey), cv2.minMaxLoc(grey)[:2])
