// Service is a small HTTP service on a GPU. POST /histogram counts the bytes of the body, and GET /stats
// gives the device's figures. It asks for the real backend, so it links no emulator and never falls back to
// one; to try it without a GPU:
//
//	go build ./examples/service && pumice run -- ./service localhost:8080
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pumice-gpu/pumice/hip"
	"github.com/pumice-gpu/pumice/hw/real"
)

//go:generate go run ../../cmd/pumice gen service.hip

const maxBody, maxStreams = 16 << 20, 4

type service struct {
	gpu     *hip.Device
	kernels *ServiceModule
	slots   chan struct{} // bounds the streams, and so the hardware queues
	quit    context.CancelCauseFunc
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: service HOST:PORT")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func serve(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	sys, err := hip.Open(real.Backend{}, hip.Options{Logger: slog.Default(), Watchdog: 10 * time.Second})
	if err != nil {
		return err
	}
	defer sys.Close()

	s := &service{gpu: sys.Devices()[0], slots: make(chan struct{}, maxStreams)}
	ctx, s.quit = context.WithCancelCause(ctx)
	if s.kernels, err = LoadService(ctx, s.gpu); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /histogram", s.handle)
	routes.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(s.gpu.Stats()) })
	server := &http.Server{Handler: routes, ReadTimeout: time.Minute}
	log.Printf("serving %v on http://%v", s.gpu, listener.Addr())
	go func() { s.quit(server.Serve(listener)) }()

	<-ctx.Done()
	err = server.Shutdown(context.Background())
	if cause := context.Cause(ctx); errors.Is(cause, hip.ErrDeviceLost) {
		return cause // for the supervisor to start a new process
	}
	return err
}

func (s *service) handle(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil || len(body) == 0 {
		http.Error(w, "send 1 byte to 16 MiB", http.StatusBadRequest)
		return
	}
	s.slots <- struct{}{}
	counts, err := s.count(r.Context(), body)
	<-s.slots
	if errors.Is(err, hip.ErrDeviceLost) {
		s.quit(err)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(counts)
}

// count has a stream of its own, so a failure costs one request. If the client goes away, closing is still
// safe: the buffers last until the kernel is done.
func (s *service) count(ctx context.Context, body []byte) ([]uint32, error) {
	stream, err := s.gpu.NewStream()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	bytes, err := hip.Upload(ctx, stream, body)
	if err != nil {
		return nil, err
	}
	defer bytes.Close()
	counts, err := hip.Upload(ctx, stream, make([]uint32, 256))
	if err != nil {
		return nil, err
	}
	defer counts.Close()
	if err := s.kernels.Histogram(stream, hip.Cover(len(body), 256), bytes, uint32(len(body)), counts); err != nil {
		return nil, err
	}
	return counts.Download(ctx, stream)
}
