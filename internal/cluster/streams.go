package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A session has one stream, with a work queue in each direction, and one bucket of the object store.
// Removing those two clears away all of it, even what a broken transfer has left. They are in
// memory: they hold little, and after a restart only the coordinator's journal counts.
const (
	streamPrefix = "clbatch-session-"
	bucketPrefix = "OBJ_" // of the stream behind a bucket

	toAgent       = "down"
	toCoordinator = "up"

	window = 4 // frames that may wait in one queue
)

func streamOf(session string) string { return streamPrefix + session }

func subjectOf(session, direction string) string {
	return "clbatch.session." + session + "." + direction
}

func createStreams(ctx context.Context, js jetstream.JetStream, session string) error {
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamOf(session), Subjects: []string{subjectOf(session, "*")},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage,
		MaxMsgsPerSubject: window, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	})
	if err != nil {
		return err
	}
	for _, direction := range []string{toAgent, toCoordinator} {
		// With one frame out at a time, a redelivery cannot change their order.
		_, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: direction, FilterSubject: subjectOf(session, direction),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: resendAfter, MaxAckPending: 1,
		})
		if err != nil {
			return err
		}
	}
	_, err = js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: streamOf(session), Storage: jetstream.MemoryStorage})
	return err
}

// removeStreams also tells the other end, at once, that the session is over. Both ends try it, and
// what both miss is left to removeOldStreams.
func removeStreams(js jetstream.JetStream, session string) {
	if !js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = js.DeleteStream(ctx, streamOf(session))
	_ = js.DeleteObjectStore(ctx, streamOf(session))
}

// removeOldStreams clears away every session that is not current.
func removeOldStreams(ctx context.Context, js jetstream.JetStream, current map[string]bool) error {
	names := js.StreamNames(ctx)
	old := map[string]bool{}
	for name := range names.Name() {
		if session, ours := strings.CutPrefix(strings.TrimPrefix(name, bucketPrefix), streamPrefix); ours && !current[session] {
			old[session] = true
		}
	}
	for session := range old {
		removeStreams(js, session)
	}
	return names.Err()
}
