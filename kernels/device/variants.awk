# Names the SPIR-V modules that tuning files ask for: each product with each loader, each attention at each width.
$1 == "product" {
    for (loader = 0; loader < 3; loader++)
        print "product-" $2 "," $3 "," $4 "," $5 "," $6 "," $7 "," $8 "," $9 "," loader ".spv"
}
$1 == "attention" {
    for (width = 32; width <= 128; width *= 2)
        print "attention-" $2 "," $3 "," $4 "," width ".spv"
}
