package tiling

// Each of a set of equations gives the bits of a texel's offset within its block, lowest first, starting above the bits
// that count the bytes of one element. A bit is the XOR of some bits of the coordinates. There is one for each
// size of element: 1, 2, 4, 8 and 16 bytes. A mode with a smaller block uses only the start of it.
type equations [5]string

var vega20Display = equations{
	"x0 x1 x2 y1 y0 y2 x3 y3 x7^y4^z3 x4^y7^z2 x6^y5^z1 x5^y6^z0 x9^y6^z7 x6^y9^z6 x8^y7^z5 x7^y8^z4",
	"x0 x1 x2 y0 y1 y2 x3 x7^y3^z3 x4^y6^z2 x6^y4^z1 x5^y5^z0 x9^y5^z7 x6^y8^z6 x8^y6^z5 x7^y7^z4",
	"x0 x1 y0 x2 y1 y2 x6^y3^z3 x3^y6^z2 x5^y4^z1 x4^y5^z0 x8^y5^z7 x5^y8^z6 x7^y6^z5 x6^y7^z4",
	"x0 y0 x1 x2 y1 x6^y2^z3 x3^y5^z2 x5^y3^z1 x4^y4^z0 x8^y4^z7 x5^y7^z6 x7^y5^z5 x6^y6^z4",
	"x0 y0 x1 y1 x5^y2^z3 x2^y5^z2 x4^y3^z1 x3^y4^z0 x7^y4^z7 x4^y7^z6 x6^y5^z5 x5^y6^z4",
}

var vega20DisplayVolume = equations{
	"x0 x1 x2 x3 y0 y1 y2 y3 x7^y4^z3 x4^y7^z2 x6^y5^z1 x5^y6^z0 x9^y6^z7 x6^y9^z6 x8^y7^z5 x7^y8^z4",
	"x0 x1 x2 y0 y1 y2 x3 x7^y3^z3 x4^y6^z2 x6^y4^z1 x5^y5^z0 x9^y5^z7 x6^y8^z6 x8^y6^z5 x7^y7^z4",
	"x0 x1 y0 y1 y2 x2 x6^y3^z3 x3^y6^z2 x5^y4^z1 x4^y5^z0 x8^y5^z7 x5^y8^z6 x7^y6^z5 x6^y7^z4",
	"x0 y0 y1 x1 x2 x6^y2^z3 x3^y5^z2 x5^y3^z1 x4^y4^z0 x8^y4^z7 x5^y7^z6 x7^y5^z5 x6^y6^z4",
	"y0 y1 x0 x1 x5^y2^z3 x2^y5^z2 x4^y3^z1 x3^y4^z0 x7^y4^z7 x4^y7^z6 x6^y5^z5 x5^y6^z4",
}

var vega20Depth = equations{
	"x0 y0 x1 y1 z0 z1 x2 z2 x6^y2^z6 x3^y5^z5 x5^y4^z3 x4^y3^z4 x4^y7^z7 x7^y6^z4 x6^y4^z6 x5^y5^z5",
	"x0 y0 x1 y1 z0 z1 z2 x5^y2^z6 x2^y5^z5 x4^y4^z3 x3^y3^z4 x3^y7^z7 x6^y6^z4 x5^y4^z6 x4^y5^z5",
	"x0 y0 x1 z0 y1 z1 x5^y2^z5 x2^y5^z4 x4^y4^z2 x3^y3^z3 x3^y7^z6 x6^y6^z3 x5^y4^z5 x4^y5^z4",
	"x0 y0 z0 x1 z1 x5^y1^z5 x2^y4^z4 x4^y3^z2 x3^y2^z3 x3^y6^z6 x6^y5^z3 x5^y3^z5 x4^y4^z4",
	"x0 y0 z0 z1 x4^y1^z5 x1^y4^z4 x3^y3^z2 x2^y2^z3 x2^y6^z6 x5^y5^z3 x4^y3^z5 x3^y4^z4",
}

var navi10Display = equations{
	"x0 x1 x2 y1 y0 y2 x3 y3 x7^y4^z3 x4^y7^z2 x6^y5^z1 x5^y6^z0",
	"x0 x1 x2 y0 y1 y2 x3 x7^y3^z3 x4^y6^z2 x6^y4^z1 x5^y5^z0",
	"x0 x1 y0 y1 y2 x2 x6^y3^z3 x3^y6^z2 x5^y4^z1 x4^y5^z0",
	"x0 y0 x1 x2 y1 x6^y2^z3 x3^y5^z2 x5^y3^z1 x4^y4^z0",
	"x0 y0 x1 y1 x5^y2^z3 x2^y5^z2 x4^y3^z1 x3^y4^z0",
}

var navi10Render = equations{
	"x0 x1 x2 y1 y0 y2 x3 y4 x3^y3^z3 x4^y4^z2 x6^y5^z1 x5^y6^z0 y6 x6 y7 x7",
	"x0 x1 x2 y0 y1 y2 x3 x3^y3^z3 x4^y4^z2 x6^y5^z1 x5^y6^z0 y4 x6 y6 x7",
	"x0 x1 y0 y1 y2 x2 x3^y3^z3 x4^y4^z2 x6^y5^z1 x5^y6^z0 y3 x4 y6 x6",
	"x0 y0 x1 x2 y1 x3^y3^z3 x4^y4^z2 x6^y5^z1 x5^y6^z0 y2 x3 y4 x6",
	"x0 y0 x1 y1 x3^y3^z3 x4^y4^z2 x6^y5^z1 x5^y6^z0 y2 x2 y3 x4",
}

var navi21Display = equations{
	"x0 x1 x2 y1 y0 y2 x3 y3 x7^y4^z3 x4^y7^z2 x6^y5^z1 x5^y6^z0",
	"x0 x1 x2 y0 y1 y2 x3 x7^y3^z3 x4^y6^z2 x6^y4^z1 x5^y5^z0",
	"x0 x1 y0 y1 x2 y2 x6^y3^z3 x3^y6^z2 x5^y4^z1 x4^y5^z0",
	"x0 y0 x1 x2 y1 x6^y2^z3 x3^y5^z2 x5^y3^z1 x4^y4^z0",
	"x0 y0 x1 y1 x5^y2^z3 x2^y5^z2 x4^y3^z1 x3^y4^z0",
}

var navi21Render = equations{
	"x0 x1 x2 x3 y0 y1 y2 y3 x8^y4^y8 x4^y4^z3 x7^y5^z2 x5^y7^z1 x6 x7 x8^y7 x6^y6^z0",
	"x0 x1 x2 y0 y1 y2 x3 x8^y4^y8 x4^y4^z3 x7^y5^z2 x5^y7^z1 y3 x6 x7^y7 x6^y6^z0",
	"x0 x1 y0 y1 x2 y2 x8^y4^y8 x4^y4^z3 x7^y5^z2 x5^y7^z1 x3 y3 x6^y7 x6^y6^z0",
	"x0 y0 x1 x2 y1 x8^y4^y8 x4^y4^z3 x7^y5^z2 x5^y7^z1 y2 x3 x7^y3 x6^y6^z0",
	"x0 y0 x1 y1 x8^y4^y8 x4^y4^z2 x7^y5^z1 x5^y7^z0 x2 x3 x6^y3 x6^y2^y6",
}

var navi21Standard = equations{
	"x0 x1 z0 y0 z1 y1 x2 z2 x6^y2^z6 x3^y5^z5 x5^y4^z3 x4^y3^z4 x4 z4 y4 x5",
	"x0 z0 y0 z1 y1 x1 z2 x5^y2^z6 x2^y5^z5 x4^y4^z3 x3^y3^z4 x3 z4 y4 x4",
	"x0 y0 z0 y1 x1 z1 x5^y2^z5 x2^y5^z4 x4^y4^z2 x3^y3^z3 x3 z3 y4 x4",
	"x0 z0 y0 x1 z1 x5^y1^z5 x2^y4^z4 x4^y3^z2 x3^y2^z3 x3 z3 y3 x4",
	"z0 y0 x0 z1 x4^y1^z5 x1^y4^z4 x3^y3^z2 x2^y2^z3 x2 z3 y3 x3",
}

var navi31Display = equations{
	"x0 x1 y0 x2 y1 y2 x3 y3 x7^y4^z3 x4^y7^z2 x6^y5^z1 x5^y6^z0",
	"x0 y0 x1 y1 x2 y2 x3 x7^y3^z3 x4^y6^z2 x6^y4^z1 x5^y5^z0",
	"x0 y0 x1 y1 x2 y2 x6^y3^z3 x3^y6^z2 x5^y4^z1 x4^y5^z0",
	"x0 y0 x1 x2 y1 x6^y2^z3 x3^y5^z2 x5^y3^z1 x4^y4^z0",
	"x0 y0 x1 y1 x5^y2^z3 x2^y5^z2 x4^y3^z1 x3^y4^z0",
}

var navi31Render64K = equations{
	"x0 x1 y0 x2 y1 y2 x3 y3 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 x7 y7 x6^y7",
	"x0 y0 x1 y1 x2 y2 x3 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 y3 x7 x6^y7",
	"x0 y0 x1 y1 x2 y2 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 x3 y3 x6^y7",
	"x0 y0 x1 x2 y1 x9^y4^y9 x4^y4^z3 x8^y5^z2 x5^y8^z1 x7^y2^y6 x3 y3 x6^y7^z0",
	"x0 y0 x1 y1 x9^y4^y9 x4^y4^z2 x8^y5^z1 x5^y8^z0 x7^y2^y6 x3 y3 x2^x6^y7",
}

var navi31Render256K = equations{
	"x0 x1 y0 x2 y1 y2 x3 y3 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 x7 y7 x8^y9 x9^y8 x6^y7",
	"x0 y0 x1 y1 x2 y2 x3 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 y3 x7 x8^y8 x9^y7 x6^y7",
	"x0 y0 x1 y1 x2 y2 x9^y4^y9 x4^y4^z1 x8^y5^z0 x5^y8 x7^y6 x3 y3 x7^y8 x8^y7 x6^y7",
	"x0 y0 x1 x2 y1 x9^y4^y9 x4^y4^z4 x8^y5^z3 x5^y8^z2 x7^y6^z1 y2 x3 x8^y3 x7^y7 x6^y7^z0",
	"x0 y0 x1 y1 x9^y4^y9 x4^y4^z4 x8^y5^z3 x5^y8^z2 x7^y6^z1 x2 y2 x7^y3 x3^y7 x6^y7^z0",
}

var navi31Standard4K = equations{
	"x0 x1 z0 y0 y1 z1 x2 z2 x6^y2^z6 x3^y5^z5 x5^y4^z3 x4^y3^z4",
	"x0 z0 y0 x1 z1 y1 z2 x5^y2^z6 x2^y5^z5 x4^y4^z3 x3^y3^z4",
	"x0 y0 x1 z0 y1 z1 x5^y2^z5 x2^y5^z4 x4^y4^z2 x3^y3^z3",
	"x0 y0 z0 x1 z1 x5^y1^z5 x2^y4^z4 x4^y3^z2 x3^y2^z3",
	"x0 z0 y0 z1 x4^y1^z5 x1^y4^z4 x3^y3^z2 x2^y2^z3",
}

var navi31Standard = equations{
	"x0 x1 z0 y0 y1 z1 x2 z2 x7^y2^z7 x3^y6^z6 x6^y5^z3 x5^y3^z5 x4^y4^z4 z4 y4 x5 z5 y5",
	"x0 z0 y0 x1 z1 y1 z2 x6^y2^z7 x2^y6^z6 x5^y5^z3 x4^y3^z5 x3^y4^z4 z4 y4 x4 z5 y5",
	"x0 y0 x1 z0 y1 z1 x6^y2^z6 x2^y6^z5 x5^y5^z2 x4^y3^z4 x3^y4^z3 z3 y4 x4 z4 y5",
	"x0 y0 z0 x1 z1 x6^y1^z6 x2^y5^z5 x5^y4^z2 x4^y2^z4 x3^y3^z3 z3 y3 x4 z4 y4",
	"x0 z0 y0 z1 x5^y1^z6 x1^y5^z5 x4^y4^z2 x3^y2^z4 x2^y3^z3 z3 y3 x3 z4 y4",
}

var gfx12Flat = equations{
	"x0 x1 y0 x2 y1 y2 x3 y3 y4 x4 y5 x5 y6 x6 y7 x7 y8 x8",
	"x0 y0 x1 y1 x2 y2 x3 y3 x4 y4 x5 y5 x6 y6 x7 y7 x8",
	"x0 y0 x1 y1 x2 y2 y3 x3 y4 x4 y5 x5 y6 x6 y7 x7",
	"x0 y0 x1 x2 y1 y2 x3 y3 x4 y4 x5 y5 x6 y6 x7",
	"x0 y0 x1 y1 y2 x2 y3 x3 y4 x4 y5 x5 y6 x6",
}

var gfx12Volume = equations{
	"x0 x1 z0 y0 y1 z1 x2 z2 y2 x3 z3 y3 x4 z4 y4 x5 z5 y5",
	"x0 z0 y0 x1 z1 y1 z2 y2 x2 z3 y3 x3 z4 y4 x4 z5 y5",
	"x0 y0 x1 z0 y1 z1 y2 x2 z2 y3 x3 z3 y4 x4 z4 y5",
	"x0 y0 z0 x1 z1 y1 x2 z2 y2 x3 z3 y3 x4 z4 y4",
	"x0 z0 y0 z1 y1 x1 z2 y2 x2 z3 y3 x3 z4 y4",
}
