"""The Postprior service. Its public interface is the command line and the HTTP API."""
