package symbol_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pumice-gpu/pumice/internal/symbol"
)

func TestDemangle(t *testing.T) {
	assert.Equal(t, "scale(float*, int)", symbol.Demangle("_Z5scalePfi"))
	assert.Equal(t, "saxpy", symbol.Demangle("saxpy"))
}
