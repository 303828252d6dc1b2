package cluster

import "context"

// ReadSome is Read for only these resources.
func (c *Client) ReadSome(ctx context.Context, resources ...Resource) (*Snapshot, error) {
	s := newLiveSnapshot()
	for _, r := range resources {
		c.read(ctx, s, r, "")
	}
	s.buildIndexes()
	return s, ctx.Err()
}
