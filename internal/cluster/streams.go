package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A life has one stream, with a work queue in each direction, and one bucket of the object store.
// Removing those two clears away all of it, even what a broken transfer has left. They are in
// memory: they hold little, and after a restart only the coordinator's journal counts.
const (
	streamPrefix = "clbatch-life-"
	bucketPrefix = "OBJ_" // of the stream behind a bucket

	toAgent       = "down"
	toCoordinator = "up"

	window = 4 // frames that may wait in one queue
)

func streamOf(life string) string { return streamPrefix + life }

func subjectOf(life, direction string) string { return "clbatch.life." + life + "." + direction }

func createStreams(ctx context.Context, js jetstream.JetStream, life string) error {
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamOf(life), Subjects: []string{subjectOf(life, "*")},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		MaxMsgsPerSubject: window, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	})
	if err != nil {
		return err
	}
	for _, direction := range []string{toAgent, toCoordinator} {
		// With one frame out at a time, a redelivery cannot change their order.
		_, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: direction, FilterSubject: subjectOf(life, direction),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: resendAfter, MaxAckPending: 1,
		})
		if err != nil {
			return err
		}
	}
	_, err = js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: streamOf(life), Storage: jetstream.MemoryStorage})
	return err
}

// removeStreams also tells the other end, at once, that the life is over. Both ends try it, and
// what both miss is left to removeOldStreams.
func removeStreams(js jetstream.JetStream, life string) {
	if !js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = js.DeleteStream(ctx, streamOf(life))
	_ = js.DeleteObjectStore(ctx, streamOf(life))
}

// removeOldStreams clears away every life that is not current.
func removeOldStreams(ctx context.Context, js jetstream.JetStream, current map[string]bool) error {
	names := js.StreamNames(ctx)
	old := map[string]bool{}
	for name := range names.Name() {
		if life, ours := strings.CutPrefix(strings.TrimPrefix(name, bucketPrefix), streamPrefix); ours && !current[life] {
			old[life] = true
		}
	}
	for life := range old {
		removeStreams(js, life)
	}
	return names.Err()
}
