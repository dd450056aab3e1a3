from agent_cost_exporter.cli import main

if __name__ == "__main__":
    main()
